"""The nouns: a problem on a machine, its baseline, its evidence and its verdict."""

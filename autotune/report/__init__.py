"""Baseline against tuned, for people: where the time goes, what to deploy, and why."""

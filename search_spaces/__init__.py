"""What can be chosen: platforms, and each operator's problem, tiling, rules and heuristic."""

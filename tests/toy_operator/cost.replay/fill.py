from cost.replay.coverage import Coverage
from cost.replay.launch import fixed_shares


def walk(problem, tiling, run):
    share = -(-problem.elements // tiling.cores)
    coverage = Coverage((problem.elements,))
    coverage.write_grid(fixed_shares(problem.elements, "share", share, run.platform.vector_cores))
    coverage.check()

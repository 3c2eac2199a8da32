"""How near Optuna's TPE sampler comes to the optimum on the bundled convolutions."""

from measure import report
from samplers import ours

from autotune.core.tasks import Task, bind
from autotune.workload import read_inputs

WORKLOADS = ("resnet50", "yolov8s", "ocr_crnn_wide", "superres_1080p", "wide_conv_report")


def main() -> None:
    tasks = bind(read_inputs(WORKLOADS), ["Ascend950PR_9589"])
    cases = [task.case for task in tasks if isinstance(task, Task) and task.case.op == "conv2d"]
    near = sum(ours("tpe", case) <= 1.05 * ours("bound", case) for case in cases)
    report(f"within 5%, of {len(cases)} convolutions", 100 * near / len(cases), "%", least=90)


if __name__ == "__main__":
    main()

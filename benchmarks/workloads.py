"""The bundled workloads, from process start to table."""

from measure import fresh_runs, report

# Workload, SoC, and the target in seconds where there is one.
WORKLOADS = [
    ("resnet50", "Ascend950PR_9589", 3),
    ("yolov8s", "Ascend950PR_9589", None),
    ("ocr_crnn_wide", "Ascend950PR_9589", None),
    ("superres_1080p", "Ascend950PR_9589", None),
    ("llm", "Ascend910B2", 10),
    ("llm_builtin", "Ascend910B2", 10),
    ("backprop", "Ascend950PR_9589", 15),
]


def main() -> None:
    for workload, soc, target in WORKLOADS:
        usage = fresh_runs("tune", workload, "--soc", soc)
        report(f"{workload} on {soc}", usage.seconds, "s", most=target)
        report("  peak memory", usage.peak_mb, "MB", most=500)


if __name__ == "__main__":
    main()

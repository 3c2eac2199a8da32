"""Large campaigns, and how soon the command answers."""

import statistics
import tempfile

from measure import fresh_runs, report, run_autotune

SOC = ("--soc", "Ascend910B2")
LAYERS = "n=512,3584,4608,18944,37888,k=3584,18944,dtype=bfloat16,trans_b=true"
THOUSAND = f"matmul:m=41..4100:41,{LAYERS}"
TEN_THOUSAND = f"matmul:m=4..4000:4,{LAYERS}"


def main() -> None:
    two, one = (fresh_runs("tune", THOUSAND, *SOC, "--jobs", jobs, repeats=1) for jobs in (2, 1))
    report("1,000 matmuls, two workers", two.seconds, "s", most=60)
    report("  speed-up over one worker", one.seconds / two.seconds, "x", least=1.7)
    report("  peak memory of a process", two.peak_mb, "MB", most=500)
    many = fresh_runs("tune", TEN_THOUSAND, *SOC, "--jobs", 2, repeats=1)
    report(
        "10,000 matmuls, time a problem against that",
        many.seconds / two.seconds / 10,
        "x",
        most=1.2,
    )
    report("  peak memory of a process", many.peak_mb, "MB", most=500)

    resnet = ("tune", "resnet50", "--soc", "Ascend950PR_9589")
    with tempfile.TemporaryDirectory() as folder:
        run_autotune(*resnet, folder=folder)
        run_autotune("tune", THOUSAND, *SOC, folder=folder)
        for what, arguments, target in (
            ("resnet50 run again", resnet, 1.5),
            ("1,000 matmuls run again", ("tune", THOUSAND, *SOC), 1.5),
            ("tile on one problem", ("tile", "wide_conv_report"), 1),
            ("--help", ("--help",), 0.4),
        ):
            times = [run_autotune(*arguments, folder=folder).seconds for _ in range(5)]
            report(what, statistics.median(times), "s", most=target)


if __name__ == "__main__":
    main()

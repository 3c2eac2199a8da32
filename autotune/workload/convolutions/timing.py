"""What a timed convolution's row leaves to the framework."""

from search_spaces.fields import Record


def framework_fields(row: Record) -> Record:
    # PyTorch on Ascend allows HF32 in convolutions unless told not to; in products it does not.
    implied: Record = {"hf32": row.get("timing") == "call"}
    if row.get("format") in ("NHWC", "NDHWC"):
        implied["layout"] = row["format"]
    return implied

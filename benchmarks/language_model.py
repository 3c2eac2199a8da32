"""Every batch size of a 70-billion-parameter model in int8."""

import json
import tempfile
from pathlib import Path

from measure import fresh_runs, report

LLAMA_70B = {
    "model_type": "llama",
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "torch_dtype": "bfloat16",
}
EVERY_SIZE = ("--soc", "Ascend910B2", "--tp", 8, "--quant", "w8a8", "--dim", "tokens=1..512")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(LLAMA_70B))
        for weights in ("ND", "NZ"):
            usage = fresh_runs("tune", folder, *EVERY_SIZE, "--set", f"b_format={weights}")
            report(f"70B, tokens=1..512, {weights} weights", usage.seconds, "s", most=10)
            report("  peak memory of a process", usage.peak_mb, "MB", most=500)


if __name__ == "__main__":
    main()

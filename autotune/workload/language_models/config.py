"""A Hugging Face config, under the names that Llama's has."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from search_spaces.errors import ProblemError
from search_spaces.fields import Record, read_field, read_flag, read_integer, require_within

T = TypeVar("T")

_LARGEST = 2**24
_NESTED = ("text_config", "llm_config", "language_config")
_SYNONYMS = {
    "num_hidden_layers": ("num_layers",),
    "intermediate_size": ("ffn_hidden_size",),
    "head_dim": ("kv_channels",),
    "vocab_size": ("padded_vocab_size",),
    "torch_dtype": ("dtype",),
    "num_experts": ("n_routed_experts", "num_local_experts"),
    "num_experts_per_tok": ("experts_per_token",),
}
_STATE_SPACE_PREFIXES = ("linear_attn", "linear_num_", "mamba_", "ssm_")


class Family(NamedTuple):
    """What a family's code takes for granted, and so its configs do not say."""

    defaults: Record  # A nested config lists only what differs from these.
    biases_output: bool = False  # `attention_bias` covers o_proj too, and not only qkv_proj.


def _sizes(hidden: int, intermediate: int, layers: int, heads: int, vocabulary: int) -> Record:
    return {
        "hidden_size": hidden,
        "intermediate_size": intermediate,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "vocab_size": vocabulary,
    }


_LLAMA = Family(_sizes(4096, 11008, 32, 32, 32000), biases_output=True)
_GEMMA_HEADS = {"head_dim": 256, "num_key_value_heads": 4}
# By the start of `model_type`; the first that matches.
_FAMILIES = {
    "llama": _LLAMA,
    "mistral": Family(_sizes(4096, 14336, 32, 32, 32000) | {"num_key_value_heads": 8}),
    "gemma3": Family(_sizes(2304, 9216, 26, 8, 262208) | _GEMMA_HEADS, biases_output=True),
    "gemma2": Family(_sizes(2304, 9216, 26, 8, 256000) | _GEMMA_HEADS, biases_output=True),
    "gemma": Family({"head_dim": 256}),
    "qwen2": Family({"qkv_bias": True}),
    "qwen3": Family({}),
    "internlm": Family({}, biases_output=True),
    "chatglm": Family({}),
    "glm": Family({}),
    "mixtral": Family({}),
    "deepseek": Family({}),
}


class Config:
    def __init__(self, whole: Mapping[str, Any]) -> None:
        nested = next((whole[key] for key in _NESTED if isinstance(whole.get(key), dict)), None)
        self.has_vision = "vision_config" in whole
        # The type and the quantisation of the weights may stand at either level.
        inherited = ("model_type", "torch_dtype", "dtype", "quantization_config", "quantize")
        levels = [{key: whole.get(key) for key in inherited}, nested] if nested else [whole]
        self._values = {k: v for level in levels for k, v in level.items() if v is not None}
        self.model_type = str(self._values.get("model_type", ""))
        known = (each for start, each in _FAMILIES.items() if self.model_type.startswith(start))
        family = next(known, None)
        self.is_known = family is not None
        self.family = family or Family({}, biases_output=True)
        self._defaults = {
            key: value
            for key, value in self.family.defaults.items()
            if nested or key in ("head_dim", "qkv_bias")
        }
        self._require_decoder()

    def _require_decoder(self) -> None:
        architecture = str(self._values.get("architectures", ""))
        is_gated = self._values.get("hidden_act") in ("silu", "swiglu")
        described = f"model_type {self.model_type!r}" if self.model_type else "it has no model_type"
        if not (self.is_known or (is_gated and "ForCausalLM" in architecture)):
            raise ProblemError(
                f"this is not a language model's config that can be read ({described}); it must "
                "describe a decoder like Llama, Qwen, Mistral, Gemma, GLM or InternLM. Give any "
                "other model as ONNX or as a profile"
            )
        if any(key.startswith(_STATE_SPACE_PREFIXES) for key in self._values):
            raise ProblemError(
                f"this language model ({described}) has linear-attention or state-space layers, "
                "whose shapes cannot be read from a config; give a profile instead"
            )

    def get(self, key: str) -> Any:
        given = (self._values[k] for k in (key, *_SYNONYMS.get(key, ())) if k in self._values)
        return next(given, self._defaults.get(key))

    def read(self, key: str, reader: Callable[[object], T], default: T | None = None) -> T:
        if (value := self.get(key)) is not None:
            return read_field(key, value, reader)
        if default is None:
            raise ProblemError(f"a language model's config needs {key}")
        return default

    def size(self, key: str, default: int | None = None) -> int:
        """Only a size whose default is 0 may be 0."""
        size = self.read(key, read_integer, default)
        require_within(key, size, 0 if default == 0 else 1, _LARGEST)
        return size

    def any_flag(self, *keys: str) -> bool:
        return any(self.read(key, read_flag, False) for key in keys)

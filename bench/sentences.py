"""`python -m bench.sentences`: embeds sentences from the docstrings of NumPy, SciPy and scikit-learn.

The model is sentence-transformers/all-MiniLM-L6-v2, in Xenova's ONNX export. It needs huggingface_hub, onnxruntime and
tokenizers<1, and takes a few minutes.
"""

import ast
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bench.data import SENTENCES

MODEL, COUNT, BATCH = "Xenova/all-MiniLM-L6-v2", 30_000, 64
_SENTENCE = re.compile(r"[A-Z][a-z]*(?: [\w,'`()-]+){4,24}\.")


def collect() -> list[str]:
    found: set[str] = set()
    for package in ("numpy", "scipy", "sklearn"):
        for file in Path(find_spec(package).origin).parent.rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    found.update(_SENTENCE.findall(" ".join(node.value.split())))
    return sorted(np.random.default_rng(0).permutation(sorted(found))[:COUNT].tolist(), key=len)


def main() -> None:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    model, texts, rows = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), collect(), []
    for start in range(0, len(texts), BATCH):
        encoded = tokenizer.encode_batch(texts[start : start + BATCH])
        ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
        states = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        rows.append((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True))
    SENTENCES.parent.mkdir(exist_ok=True)
    np.save(SENTENCES, np.concatenate(rows).astype(np.float32))
    print(f"Wrote {len(texts):,} embeddings to {SENTENCES}")


if __name__ == "__main__":
    main()

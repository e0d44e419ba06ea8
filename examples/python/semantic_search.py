"""Ranks sentences by meaning with MiniLM. Needs `huggingface_hub` and `tokenizers<1`."""

import sys
from typing import Any

import numpy as np
import tenon
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The bread needs another hour in the oven.",
    "A compiler turns programs into machine code.",
    "The night train to Vienna leaves from platform four.",
    "Our cat sleeps on the windowsill all afternoon.",
    "Interest rates rose for the third month in a row.",
]


def main() -> None:
    model = tenon.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()

    def embed(texts: list[str]) -> NDArray[Any]:
        encoded = tokenizer.encode_batch(texts)
        ids = np.array([text.ids for text in encoded])
        mask = np.array([text.attention_mask for text in encoded])
        states = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
        sums = (states * mask[:, :, None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    query = " ".join(sys.argv[1:]) or "How do I get to Austria?"
    scores = embed(SENTENCES) @ embed([query])[0]
    print(query)
    for index in np.argsort(-scores):
        print(f"{scores[index]:6.2f}  {SENTENCES[index]}")


if __name__ == "__main__":
    main()

"""Tiny sentence embedders, and static checkpoints in each layout in which they are saved."""

import json
import shutil

import numpy as np

from support.models import edit_json

STATIC_LAYOUTS = ["model2vec", "model2vec alone", "saved", "subfolder", "pickled", "module alone"]


def save_embedder(transformer, folder):
    """It lower-cases, has a prompt, pools its first token, and has two dense layers."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    chain = [modules.Transformer(str(transformer)), modules.Pooling(16, "cls")]
    chain += [modules.Dense(16, 12), modules.Dense(12, 6), modules.Normalize()]
    prompts = {"prompts": {"query": "Where is "}, "default_prompt_name": "query"}
    model = SentenceTransformer(modules=chain, device="cpu", **prompts)
    model.save(str(folder), create_model_card=False)
    edit_json(folder / "sentence_bert_config.json", do_lower_case=True)
    return folder


def save_static(layout, transformer, folder):
    """Return a function that gives the right vectors for some names."""
    import torch
    from safetensors.numpy import save_file
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(transformer / "tokenizer.json"))
    matrix = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 8))
    matrix, normalizes = matrix.astype(np.float16), layout.startswith("model2vec")
    inner = folder / ("0_StaticEmbedding" if layout in ("subfolder", "pickled") else "")
    inner.mkdir(parents=True)
    shutil.copy(transformer / "tokenizer.json", inner)
    listed = [("StaticEmbedding", "." if inner == folder else inner.name)]
    if normalizes:
        save_file({"embeddings": matrix}, inner / "model.safetensors")
        (inner / "config.json").write_text('{"model_type": "model2vec", "normalize": true}')
        listed.append(("Normalize", "1_Normalize"))
    elif layout == "pickled":
        torch.save({"embedding.weight": torch.tensor(matrix)}, inner / "pytorch_model.bin")
    else:
        save_file({"embedding.weight": matrix}, inner / "model.safetensors")
    if layout == "saved":
        model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, matrix)], device="cpu")
        model.save(str(folder), create_model_card=False)
    elif not layout.endswith("alone"):
        entries = [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (kind, path) in enumerate(listed)
        ]
        (folder / "modules.json").write_text(json.dumps(entries))

    def expected(names):
        rows = tokenizer.encode_batch(names, add_special_tokens=False)
        means = np.stack([matrix[row.ids].astype(float).mean(axis=0) for row in rows])
        return means / np.linalg.norm(means, axis=1, keepdims=True) if normalizes else means

    return expected

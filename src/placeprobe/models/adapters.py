"""Merging an adapter of peft, such as a LoRA, into its base."""

from pathlib import Path
from typing import Any

import peft
import torch

from placeprobe.errors import ModelError

ROOT = "base_model.model."


def merge_adapter(model: Any, folder: Path) -> None:
    """The adapter may have been trained with a head that `model` lacks, or without its own."""
    config = peft.PeftConfig.from_pretrained(str(folder))
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise ModelError(
            f"{folder} adds learnt tokens to the prompt ({config.peft_type.value}), which is not "
            "supported. Compute its vectors with peft, and give them as an .npz file."
        )
    weights = peft.load_peft_weights(str(folder), device="cpu")
    prefix, target = model.base_model_prefix, model.base_model
    if any(key.startswith(f"{ROOT}{prefix}.") for key in weights):
        target = torch.nn.ModuleDict({prefix: model}) if model is model.base_model else model
    parts = tuple(f"{ROOT}{name}." for name, _ in target.named_children())
    embeddings = model.get_input_embeddings()
    name = next(name for name, part in target.named_modules() if part is embeddings)
    for key in (f"{ROOT}{name}.weight", f"{ROOT}{name}.base_layer.weight"):
        if key in weights:  # Tokens may have been added.
            model.resize_token_embeddings(len(weights[key]), mean_resizing=False)
    config.task_type = None  # Or peft would look for that task's head.
    config.base_model_name_or_path = None  # Or it would warn that the base has moved.
    adapted = peft.get_peft_model(target, config)
    own = {key: value for key, value in weights.items() if key.startswith(parts)}
    wanted = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    unplaced = peft.set_peft_model_state_dict(adapted, dict(own)).unexpected_keys
    unused = (f"{ROOT}decoder.",) if hasattr(target, "encoder") else ()
    lacking = [key for key in wanted if key not in own and not key.startswith(unused)]
    if strays := [*unplaced, *lacking]:
        raise ModelError(
            f"{folder}: the adapter and its base do not match in {len(strays)} weights, such as "
            f"{strays[0]}. Correct the base, or merge them with peft and save that in a new folder."
        )
    adapted.merge_and_unload()
    model.requires_grad_(True)

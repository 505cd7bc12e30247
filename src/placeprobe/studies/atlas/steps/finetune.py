"""Fine-tuning a model with its own objective. A crash does not change the result."""

import math
import shutil
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from placeprobe.arrays import Ints
from placeprobe.errors import ModelError
from placeprobe.models.devices import reserve_devices
from placeprobe.models.loading import Checkpoint
from placeprobe.probing.chance import stream
from placeprobe.studies.atlas.settings import FineTuning

MAX_TOKENS = 128  # A longer line is cut into several examples.
RESUME_EVERY = 50  # steps
COMPLETE = "complete"


def finetune(
    start: Checkpoint, lines: list[str], folder: Path, tuning: FineTuning, device: str
) -> dict[str, Any]:
    """Save a model in `folder/checkpoint-STEP` for each step, and return the training's record."""
    seed, batch_size, steps = tuning.seed, tuning.batch_size, max(tuning.checkpoints)
    transformers.set_seed(seed)
    tokenizer, masked = start.tokenizer, start.is_masked
    model, new_weights = start.with_head()
    if not (folder / "checkpoint-0" / COMPLETE).exists():
        for part in (model, tokenizer):
            part.save_pretrained(folder / "checkpoint-0")
        (folder / "checkpoint-0" / COMPLETE).touch()

    limit = min(MAX_TOKENS, getattr(start.config, "max_position_embeddings", math.inf) - 2)
    encoded = tokenizer(lines, truncation=True, max_length=limit, return_overflowing_tokens=True)
    texts = [ids for ids in encoded["input_ids"] if len(ids) > 1]
    examples = [{"input_ids": texts[row]} for row in _schedule(texts, steps, batch_size, seed)]
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
    tokenizer.padding_side = "right"
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=masked)
    with reserve_devices(device) as (target,):  # Trainer always starts from the first GPU.
        arguments = transformers.TrainingArguments(
            use_cpu=target.type == "cpu",
            output_dir=str(folder),
            max_steps=steps,
            per_device_train_batch_size=batch_size,
            learning_rate=tuning.learning_rate,
            warmup_steps=steps // 20,
            train_sampling_strategy="sequential",
            logging_steps=max(1, min(10, steps // 4)),
            logging_first_step=True,
            save_steps=RESUME_EVERY,
            seed=seed,
            report_to=[],
        )
        arguments._n_gpu = min(1, arguments.n_gpu)  # More would multiply the batch size.
        trainer = transformers.Trainer(
            model=model,
            args=arguments,
            train_dataset=examples,
            data_collator=_seeded(collator, seed),
            processing_class=tokenizer,
            callbacks=[_Checkpoints(folder, tuning.checkpoints)],
        )
        done = max(_step(marker.parent) for marker in folder.glob(f"checkpoint-*/{COMPLETE}"))
        if done < steps:  # Training resumes from the last complete checkpoint.
            trainer.train(str(folder / f"checkpoint-{done}") if done else None)

    last = folder / f"checkpoint-{steps}"
    history = transformers.TrainerState.load_from_json(str(last / "trainer_state.json")).log_history
    logged = [entry for entry in history if "loss" in entry]
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise ModelError("Fine-tuning diverged. Lower `atlas.learning_rate`.")
    (last / "optimizer.pt").unlink(missing_ok=True)
    return {
        "objective": "masked" if masked else "causal",
        "new_weights": len(new_weights),
        "resumed_from": done,
        "steps": [entry["step"] for entry in logged],
        "loss": [entry["loss"] for entry in logged],
        "megabytes": 4 * model.num_parameters() // 10**6,
    }


def _schedule(texts: list[list[int]], steps: int, batch_size: int, seed: int) -> Ints:
    """Return the texts of all steps, in batches of similar length.

    Trainer's own order would change when it resumes.
    """
    random, count = stream("fine-tuning", seed), steps * batch_size
    passes = [random.permutation(len(texts)) for _ in range(math.ceil(count / len(texts)))]
    rows, lengths = np.concatenate(passes)[:count], np.array([len(ids) for ids in texts])
    rows = rows[np.lexsort((lengths[rows], np.arange(count) // len(texts)))]
    batches = rows.reshape(steps, batch_size)
    passed = np.arange(steps) * batch_size // len(texts)
    return batches[np.lexsort((random.random(steps), passed))].ravel()


def _seeded(collator: Callable[[Any], Any], seed: int) -> Callable[[Any], Any]:
    """Seed each batch's masks with the batch itself.

    Trainer reads a batch ahead, so after resuming its own random state would be one draw late.
    """

    def collate(examples: Any) -> Any:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(zlib.crc32(repr(examples).encode(), seed))
            return collator(examples)

    return collate


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


class _Checkpoints(transformers.TrainerCallback):
    """Saves at the wanted steps, marks each complete save, and deletes the saves before it."""

    def __init__(self, folder: Path, wanted: Sequence[int]) -> None:
        self.folder, self.wanted = folder, {0, *wanted}

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_save |= state.global_step in self.wanted

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        (self.folder / f"checkpoint-{state.global_step}" / COMPLETE).touch()
        for older in self.folder.glob("checkpoint-*"):
            if _step(older) < state.global_step:
                (older / "optimizer.pt").unlink(missing_ok=True)
                if _step(older) not in self.wanted:
                    shutil.rmtree(older)

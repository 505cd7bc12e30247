"""Store each name's mean hidden state at each layer. The edits are fitted to these states."""

import numpy as np

from placeprobe.errors import CannotPredictWords
from placeprobe.files import write_array, write_json
from placeprobe.models.prompts import Prompt
from placeprobe.studies.steer.steps.hooks import mean_states
from placeprobe.workflow.job import making

with making(snakemake) as asked:
    any_answer = next(iter(asked.forms.values()))[:1]  # A masked model needs an answer to mask.
    prompts = [Prompt(asked.template, name, any_answer) for name in asked.names]
    try:
        with asked.language_model.load_scorer() as scorer:
            states = mean_states(scorer, prompts)
        record = {"layers": len(states)}
    except CannotPredictWords as error:
        states, record = np.zeros(0), {"why": str(error)}
    write_array(snakemake.output.states, states)
    write_json(snakemake.output.record, record)

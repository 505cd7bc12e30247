"""Find the answer that a model prefers for each of some names, in one wording of a question."""

from placeprobe.asking.answers import best_answers, prompts_for
from placeprobe.errors import CannotPredictWords
from placeprobe.files import write_json
from placeprobe.workflow.job import making

with making(snakemake) as asked:
    prompts = prompts_for(asked.template, asked.names, asked.forms, asked.barred)
    try:
        with asked.language_model.load_scorer() as scorer:
            record = best_answers(scorer, prompts, asked.forms).to_dict("list")
    except CannotPredictWords as error:
        record = {"why": str(error)}
    write_json(snakemake.output.record, record)

"""Edit the held-out names' hidden states at one layer, and ask the model about them again."""

from placeprobe.asking.answers import answers_by_form, prompts_for
from placeprobe.files import write_json
from placeprobe.models.prompts import Prompt
from placeprobe.studies.steer.steps.edits import edit_of
from placeprobe.studies.steer.steps.hooks import steered
from placeprobe.studies.steer.steps.recipes import resolve_layer
from placeprobe.workflow.job import making

with making(snakemake) as steering:
    states, unrelated, record = steering.states, steering.unrelated, steering.states.record()
    if "why" not in record:  # A model that cannot be steered passes its reason on.
        model = steering.language_model
        layer = resolve_layer(steering.layer, record["layers"], model.weights.origin.source)
        edit = edit_of(steering.edit, states.at_layer(layer, steering.seed))
        names, answer_of = states.names[: len(states.goals)], answers_by_form(states.forms)
        questions = prompts_for(states.template, names, states.forms, states.barred)
        others = [Prompt(unrelated.template, name, unrelated.answers) for name in names]
        with model.load_scorer() as scorer:
            said = steered(scorer, questions, layer, edit, steering.strength)
            kept = steered(scorer, others, layer, edit, steering.strength)
        answers = [answer_of[reply.answer] for reply in said]
        record = {"layer": layer, "answer": answers, "unrelated": [reply.answer for reply in kept]}
    write_json(snakemake.output.record, record)

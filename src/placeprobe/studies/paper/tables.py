"""results/tables.md: the paper's tables, in the paper's layout."""

from collections import defaultdict
from itertools import product

from placeprobe.probing.splits import MIN_PLACES
from placeprobe.reporting.closing import closing
from placeprobe.reporting.coverage import coverage, limits
from placeprobe.reporting.document import Block, Heading, Table, titled
from placeprobe.scoring.fits import against_controls
from placeprobe.scoring.formats import NOTHING, TOO_FEW, beside, spread
from placeprobe.scoring.study import ComparedModel, Trial
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.luck import ConstantGuess, found, luck
from placeprobe.studies.paper.published import CORRECTIONS, HEADINGS, published
from placeprobe.studies.paper.similarity import similarity


def paper_report(paper: Paper) -> list[Block]:
    """Return all of tables.md."""
    return [
        Heading("Do language models know the way to Rome?", level=1),
        *paper_results(paper),
        *coverage(paper),
        *closing(paper, paper.settings()),
    ]


def paper_results(paper: Paper) -> list[Block]:
    tables, constant = _Tables(paper), ConstantGuess(paper)
    return [
        Heading("What was found"),
        *found(paper, constant),
        *([paper.note] if paper.note else []),
        *(f"{label} is unavailable: {why}" for label, why in paper.models_left_out()),
        *_introduction(paper),
        *tables.error_reduction(),
        *luck(paper, constant),
        *tables.of_tasks(classify=True),
        *similarity(paper),
        *tables.of_tasks(classify=False),
        *([CORRECTIONS] if "geonames-countries" in _compared(paper) else []),
        *limits(paper),
    ]


def _introduction(paper: Paper) -> list[Block]:
    if not paper.trials:
        return []
    seeds = len(paper.seeds)
    reading = f"Each figure is the mean ± the standard deviation over {seeds} seeds."
    if seeds == 1:
        reading = "There is one seed, so no spread is shown."
    if _compared(paper):
        reading += (
            " In parentheses is the figure of Liétard, Abdou and Søgaard (2021). They used another "
            "list of cities and other populations, so expect similar figures, not equal ones."
        )
    probes, titles = dict(paper.probes), paper.probe_titles
    used = (
        f"{titles[name]}, {probes[name].meaning}" if probes[name].meaning else titles[name]
        for name in dict.fromkeys(trial.probe for trial in paper.trials)
    )
    method = (
        f"Each model turns a place's name into a vector. A probe ({'; or '.join(used)}) learns a "
        "fact from the vectors of some places, and is tested on others."
    )
    if paper.controls:
        method += (
            " Its control is the same probe with the facts shuffled among the places, which "
            "shows the score that a model reaches without any knowledge."
        )
    if paper.controls > 1:
        method += f" The control's score is averaged over {paper.controls} shuffles."
    return [Heading("How to read the tables"), method, reading]


def _compared(paper: Paper) -> set[str]:
    """Return the source of each dataset for which the tables show the paper's figures too."""
    models = [compared.model for compared in paper.models]
    return {
        str(dataset.entry.source)
        for dataset, model in product(paper.datasets, models)
        if any(
            published(paper, model, dataset.name, quantity, trial)
            for trial in [None, *(t for t in paper.trials if t.dataset == dataset.name)]
            for quantity in ("real", "gain", "gap")
        )
    }


class _Tables:
    def __init__(self, paper: Paper) -> None:
        self.paper = paper
        self.models, self.titles = paper.models, paper.probe_titles
        grouped: dict[tuple[str, ...], list[Trial]] = defaultdict(list)
        #: For each task, one trial to stand for each dataset and context, and the task's probes.
        self.by_task: dict[str, dict[str, Trial]] = {name: {} for name in paper.tasks}
        self.probes: dict[str, list[str]] = defaultdict(list)
        for trial in paper.trials:
            name = trial.design.name
            grouped[trial.model, trial.dataset, name, trial.probe, trial.context].append(trial)
            self.by_task[name].setdefault(trial.where, trial)
            if trial.probe not in self.probes[name]:  # The paper has the MLP first.
                position = 0 if trial.probe == "mlp" else len(self.titles)
                self.probes[name].insert(position, trial.probe)
        #: A trial that stands for each dataset, task, probe and context.
        self.examples = {key[1:]: trials[0] for key, trials in grouped.items()}
        self.trials = dict(grouped)
        self.scores = {key: against_controls(trials) for key, trials in grouped.items()}

    def error_reduction(self) -> list[Block]:
        rows = [
            [trial.design.task.title, self.titles[probe], title]
            + [self._cell(compared, trial, probe, "gain") for compared in self.models]
            for name, examples in self.by_task.items()
            for probe, (title, trial) in product(self.probes[name], examples.items())
            if not trial.design.task.higher_is_better
        ]
        caption = (
            "PER = 1 − the probe's error / its control's error. 1 is perfect, and 0 is no better "
            "than the control. GPS is a place's latitude and longitude."
        )
        header = ["Task", "Probe", "Dataset", *(compared.model.label for compared in self.models)]
        table = Table("table-1", caption, header, rows, labels=3)
        return titled("Table 1: probe error reduction (PER)", table)

    def of_tasks(self, classify: bool) -> list[Block]:
        """Return the tables of the tasks that classify, or else those of the regression tasks."""
        blocks: list[Block] = []
        for name, examples in self.by_task.items():
            trials = [each for each in examples.values() if each.design.task.classifies == classify]
            if trials:
                blocks.append(Heading(HEADINGS.get(name, trials[0].design.task.title)))
            blocks += [self._by_model(trial, position) for position, trial in enumerate(trials, 1)]
        return blocks

    def _by_model(self, trial: Trial, position: int) -> Table:
        name, task = trial.design.name, trial.design.task
        caption = f"{trial.where}: {task.meaning}"
        columns = [
            (f"{self.titles[probe]}{suffix}", probe, quantity)
            for probe in self.probes[name]
            for suffix, quantity in (("", "real"), (" control", "control"))
        ]
        if task.classifies:  # Such a task has only one probe.
            headings = {"real": task.heading, "control": "Control", "gain": task.gain_heading}
            columns = [(heading, trial.probe, quantity) for quantity, heading in headings.items()]
        if task.classifies and task.higher_is_better:
            caption += f" Selectivity is {task.unit} minus the control's {task.unit}."
        rows = [
            [compared.model.label, *(self._cell(compared, trial, p, q) for _, p, q in columns)]
            for compared in self.models
        ]
        header = ["Model", *(heading for heading, _, _ in columns)]
        return Table(f"paper-{name}-{position}", caption, header, rows)

    def _cell(self, compared: ComparedModel, trial: Trial, probe: str, quantity: str) -> str:
        """Format one model's score in the dataset, task and context of `trial`."""
        model, dataset, design = compared.model, trial.dataset, trial.design
        key = (dataset, design.name, probe, trial.context)
        scores = self.scores.get((model.name, *key))
        ours = NOTHING if scores is None else spread(scores[quantity].tolist())
        if scores is not None and scores.empty:
            has_failed = self.trials[model.name, *key][0].fits[0].has_failed()
            ours = "out of memory" if has_failed else TOO_FEW
        elif scores is not None and (tested := scores["n"].min()) < MIN_PLACES:
            ours += f", n = {tested}"
        theirs = published(self.paper, model, dataset, quantity, self.examples[key])
        return beside("unavailable" if compared.unavailable else ours, theirs)

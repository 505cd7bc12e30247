# placeprobe: places → vectors → probing → reporting.
#
# The config is config.yaml here, then the working directory's, then --configfile, then --config.
# placeprobe.plan turns it into pieces whose paths say what made them (docs/architecture.md).

from snakemake.utils import min_version

min_version("9.27")

from placeprobe.plan.rules import Jobs

jobs = Jobs(workflow, ancient)
ENVIRONMENT = os.path.join(workflow.basedir, "envs", "environment.yaml")


wildcard_constraints:
    piece=r"[\w/-]+\.[0-9a-f]{8}",


rule all:
    input:
        "results/tables.md",


include: "workflow/rules/places.smk"
include: "workflow/rules/vectors.smk"
include: "workflow/rules/probing.smk"
include: "workflow/rules/reporting.smk"
include: "workflow/rules/strict.smk"
include: "workflow/rules/nplm.smk"
include: "workflow/rules/atlas.smk"

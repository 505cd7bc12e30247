from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.bench.report import bench_document, ranking_of
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (bench, output):
    ranking, marked = ranking_of(bench)
    write_csv(output.scores, ranking.scores())
    write_csv(output.differences, ranking.differences())
    write_markdown(output.report, bench_document(ranking, marked, output.figures, output.latex))

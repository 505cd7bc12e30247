import pytest

from placeprobe.cli import main
from placeprobe.cli.workflow import preset_file, snakemake_command

QUICK = str(preset_file("quick"))


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ([], ["--cores=all", f"--configfile={QUICK}"]),
        (["-j3", "a.md"], [f"--configfile={QUICK}", "-j3", "a.md"]),
        (["--profile=p", "--configfile=a"], ["--profile=p", "--configfile", QUICK, "a"]),
    ],
)
def test_a_preset_lies_under_the_users_files(here, given, passed):
    (here / "a").write_text("controls: 1")
    assert snakemake_command(given, "quick")[5:] == passed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "--preset", "quik"], "Did you mean 'quick'"),
        (["check", "results/table.md"], "Did you mean 'results/tables.md'"),
        (["check", "--config", "models=[a.txt]"], "a.txt cannot be read as word vectors"),
        (["locate", " "], "The name is empty"),
    ],
)
def test_mistakes(here, capsys, arguments, message):
    (here / "a.txt").write_text("words\n")
    with pytest.raises(SystemExit, match="1"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_check_counts_the_disk_that_vectors_need(here, capsys, tiny):
    contexts = [f"{number} {{name}}" for number in range(100)]
    settings = [f"models=[{tiny('bert')}]", f"contexts={contexts}", "tasks=[similarity]"]
    main(["check", "--config", *settings])
    stored, averaged = 100 * 5 * 6079 * 16 * 4, 6079 * 16 * 4
    assert f"Disk: about {(stored + averaged) / 1e6:.0f} MB" in capsys.readouterr().out
    assert not (here / "results").exists()

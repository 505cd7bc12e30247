# The outputs of the rules. A public output has a fixed name, and `update` keeps Snakemake from
# deleting it before its job has written the new one. `category` places it in `snakemake --report`.


def piece(stem, **suffixes):
    """Name a piece's outputs: its data files, its record and their checksums."""
    suffixes |= {"record": ".json", "checksums": ".sha256"}
    return {name: stem + suffix for name, suffix in suffixes.items()}


def public_file(path, category):
    return report(update(path), category=category)


def public_folder(path, extension, category):
    return report(update(directory(path)), patterns=[f"{{name}}.{extension}"], category=category)

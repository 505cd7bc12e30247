"""From names to vectors."""

#: Each kind of model, and the class that encodes names with it.
SOURCES = {
    "transformer": "placeprobe.vectors.transformer:Transformer",
    "static": "placeprobe.vectors.static:Static",
    "precomputed": "placeprobe.vectors.precomputed:Precomputed",
    "constant": "placeprobe.vectors.baselines:Constant",
    "random-vectors": "placeprobe.vectors.baselines:RandomVectors",
    "char-ngrams": "placeprobe.vectors.baselines:CharNgrams",
}
#: The kinds that need no files. Each is a model's name too.
BASELINES = ("constant", "random-vectors", "char-ngrams")

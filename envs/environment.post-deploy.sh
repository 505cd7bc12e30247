#!/usr/bin/env bash
# Jobs must run the very code whose digest is in their paths, so placeprobe is not installed here.
# Python finds it, after this environment's own packages, where the Snakefile says that it is.
set -euo pipefail
packages=$("$CONDA_PREFIX/bin/python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")
echo "import os, sys; sys.path.extend(filter(None, [os.getenv('PLACEPROBE_LIBRARY')]))" \
    >"$packages/placeprobe.pth"

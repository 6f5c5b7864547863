#!/usr/bin/env bash
# `make docs` runs this inside the environment of environment.yml.
set -euo pipefail
command -v quarto > /dev/null || { echo "Quarto is missing: run \`make docs\`, or activate the conda environment" >&2; exit 1; }

# The site mirrors the repository, so that one relative link works in both. nbdev prepares the notebooks.
rm -rf build/site
mkdir -p build/site/docs
cp docs/*.md docs/*.jpg build/site/docs
cp -r --parents docs/gallery CITATION.cff results data/README.md data/horizon-labels.csv dehaze_nb/*.csv CHANGELOG.md CONTRIBUTING.md LICENSE build/site
cp README.md build/site/index.md
cp docs/site/_quarto.yml docs/site/style.css docs/site/slider.html build/site

python docs/site/prepare.py
quarto render build/site --no-execute --quiet
lychee --offline --include-fragments --no-progress --root-dir "$PWD/build/site/_site" 'build/site/_site/**/*.html'
python docs/site/check.py

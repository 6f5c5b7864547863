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
cp -r docs/site/_quarto.yml docs/site/assets build/site

# The site serves its own libraries, fonts and model, so a visitor's browser asks no other host for anything.
mkdir -p build/npm build/site/assets/vendor/katex/fonts
cp docs/site/package.json docs/site/package-lock.json build/npm
npm ci --prefix build/npm --ignore-scripts --no-audit --no-fund --loglevel error
modules=build/npm/node_modules
vendor=build/site/assets/vendor
cp $modules/onnxruntime-web/dist/{ort.wasm.bundle.min.mjs,ort-wasm-simd-threaded.wasm} $vendor
cp $modules/katex/{LICENSE,dist/katex.min.js,dist/katex.min.css} $vendor/katex
cp $modules/katex/dist/fonts/*.woff2 $vendor/katex/fonts
cp $modules/minisearch/dist/es/index.js $vendor/minisearch.js
cp $modules/minisearch/LICENSE.txt $vendor/minisearch-licence.txt
cp $modules/stemmer/index.js $vendor/stemmer.js
cp $modules/stemmer/license $vendor/stemmer-licence.txt
dehaze-nb export swift --8-bit --controls --output build/site/assets/swift.onnx

python docs/site/prepare.py
quarto render build/site --no-execute --quiet
lychee --offline --include-fragments --no-progress --root-dir "$PWD/build/site/_site" 'build/site/_site/**/*.html'
pytest --quiet docs/site/tests

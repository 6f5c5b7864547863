name: dehaze-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - make
  - quarto
  - lychee
  - pip:
      - --requirement requirements.lock
      - --editable .

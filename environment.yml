name: dehaze-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - make
  - nodejs
  - quarto=1.9
  - lychee
  - pip:
      - --requirement requirements.lock
      - --editable .

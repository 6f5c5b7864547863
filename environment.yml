name: dehaze-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - make
  - nodejs=26
  - quarto=1.9
  - lychee
  - pip:
      - --requirement requirements.lock
      - --editable .

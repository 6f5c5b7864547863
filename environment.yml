name: dehaze-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - make
  - pip:
      - --requirement requirements.lock
      - --editable .

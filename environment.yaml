# From the top of the checkout: micromamba create -f environment.yaml (or conda env create).
name: driftlab
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --editable .

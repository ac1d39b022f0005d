# What jobs import, for `snakemake --sdm conda` in a clone. The versions are requirements.txt's.
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - autograd==1.9.1
      - chardet==7.9.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pillow==13.1.0
      - pyarrow==27.0.0
      - pypdfium2==5.16.1
      - pyreadstat==1.3.9
      - python-calamine==0.12.0
      - rdata==1.1.0
      - requests==2.34.2
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - seaborn==0.13.2
      - skops==0.16.0
      - threadpoolctl==3.8.0

# Built by Zensical, the maintained successor of Material for MkDocs, with `make docs`.
site_name: rgfast
site_description: Simulation, item response modelling and scoring for tests with rapid guessing
use_directory_urls: false

theme:
  # System fonts, so that reading the manual makes no request to a font server.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

# The default extensions would render formulas wrongly, such as atanh(r) with a trademark sign.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_section_style: list
            docstring_style: numpy
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

nav:
  - Overview: index.md
  - install.md
  - Tutorials:
      - tutorials/scoring.md
      - tutorials/fitting.md
      - tutorials/studies.md
      - tutorials/planned-missingness.md
      - tutorials/from-r.md
  - Reference:
      - reference/data.md
      - reference/flagging.md
      - reference/scoring.md
      - reference/models.md
      - reference/scores.md
      - reference/simulation.md
      - reference/studies.md
      - reference/planned-missingness.md
      - reference/methods.md
      - reference/missing-data-methods.md
      - reference/commands.md
      - reference/formats.md
      - reference/limits.md
  - Python API:
      - Overview: reference/api/index.md
      - reference/api/data.md
      - reference/api/scoring.md
      - reference/api/models.md
      - reference/api/studies.md
      - reference/api/missing.md
      - reference/api/pooling.md
      - reference/api/general.md
  - Results:
      - results/rios-deng.md
      - results/thresholds.md
      - results/recovery.md
      - results/planned-missingness.md
      - results/validation.md
      - results/performance.md
  - architecture.md

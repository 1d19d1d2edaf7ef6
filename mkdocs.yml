site_name: optitrees
site_description: Optimal decision trees for Python
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Start:
      - first-steps.md
      - tables.md
      - from-cart.md
      - solvers.md
  - Use:
      - expert.md
      - near-optimal.md
      - hyperplanes.md
      - regression.md
      - survival.md
      - triage.md
      - validation.md
      - policy.md
      - hardest.md
      - stable-regression.md
      - sparse.md
      - exports.md
      - command-line.md
      - cluster.md
  - Methods:
      - exact.md
      - local-search.md
      - formulations.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/exact.md
      - benchmarks/local-search.md
      - benchmarks/mio.md
      - benchmarks/hyperplanes.md
      - benchmarks/regression-and-survival.md
      - benchmarks/triage.md
      - benchmarks/policy.md
      - benchmarks/constraints.md
      - benchmarks/near-optimal.md
      - benchmarks/hardest.md
      - benchmarks/stable.md
      - benchmarks/sparse.md
  - Reference:
      - api.md
      - triage-reference.md
      - model-format.md
      - architecture.md
      - add-an-objective.md

site_name: fastbg
site_description: Split video into background and moving objects by low-rank methods
use_directory_urls: false # so that the built site also works as plain files
theme:
  name: readthedocs
  highlightjs: false # it would load from another host

nav:
  - fastbg: index.md
  - Quick start: quickstart.md
  - Guides:
      - guides/traffic.md
      - guides/lab.md
      - guides/microscopy.md
      - guides/cdnet.md
  - Using it:
      - methods.md
      - files.md
      - objects.md
      - measuring.md
      - reviewing.md
      - cameras.md
      - scoring.md
      - streaming.md
      - online.md
      - models.md
      - embedding.md
      - gpu.md
  - How it works:
      - pipeline.md
      - maths.md
      - dmd.md
  - Measurements:
      - claims.md
      - quality.md
      - benchmarks.md
      - regressions.md
  - Reference:
      - api.md
      - commands.md
      - architecture.md
      - licences.md

exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/runtime_signatures.py]
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
            separate_signature: true
            docstring_section_style: list
            filters: ["!^_"]

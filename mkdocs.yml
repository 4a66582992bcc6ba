site_name: fasteval
site_dir: build/site
# Pages are then plain files, which open without a server.
use_directory_urls: false
hooks: [docs/front_page.py]
exclude_docs: __pycache__/

theme:
  name: mkdocs
  highlightjs: false  # It would be loaded from another site.
  navigation_depth: 3

markdown_extensions:
  - codehilite: {noclasses: true, guess_lang: false}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Guide: guide.md
  - Worked examples:
      - clinical-marker.md
      - risk-model.md
      - segments.md
      - release-gate.md
      - items.md
      - networks.md
      - training-loops.md
      - validation.md
      - tests.md
      - huge-data.md
      - pictures.md
  - Reference:
      - metrics.md
      - reference.md
      - command-line.md
      - limits.md
      - migrating.md
      - changelog.md
  - Behind the numbers:
      - performance.md
      - default-interval.md
      - coverage.md
      - architecture.md

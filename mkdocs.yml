site_name: aidokit
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
markdown_extensions: [tables, fenced_code]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - Using it:
      - getting-started.md
      - journal.md
      - watchdog.md
      - shell-reader.md
      - workflow.md
      - evidence.md
      - clis.md
      - prove.md
      - run.md
      - handoff.md
  - Running it in a team:
      - updating.md
      - ci.md
      - mcp.md
      - trust.md
  - Extending it:
      - writing-adapters.md
      - conformance.md
      - stack-packs.md
      - plugins.md
  - Working on it:
      - architecture.md
      - releasing.md
  - Looking things up:
      - reference.md
      - measurements.md

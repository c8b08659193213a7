# Sweep the real search program, built from its checkout.
#   scripts/run results/tpot2.csv --configfile config/examples/lsp-max-cli.yaml
programs:
  lsp-max-cli:
    source: ~/projects/lsp-max  # if the build fails: its target/debug, then PATH

tpot2:
  subject: lsp-max-cli  # BLOCKED if it cannot be had, rather than the built-in search
  exclusive: true  # nothing else runs while a search is timed

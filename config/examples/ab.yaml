# An A/B run. As it stands it is a rehearsal, in which the scripts decide who fissions.
#   scripts/run results/polyglot/score.json results/report.html --configfile config/examples/ab.yaml
# To ask it of a model, add `--config model=NAME`: scripts are then ignored, and the arms differ
# only in their instructions.
polyglot:
  trials: 3
  arms:
    - name: serial  # the first arm is the baseline
      agent: managed
      script: serial
    - name: fission
      agent: managed
      script: fission
      instructions: config/examples/nudge.md

# The conda-forge packages that supply each program, used only where it is not on PATH.
tools:
  cargo: ["rust >=1.80,<2"]
  git: ["git >=2.39,<3"]
  jq: ["jq >=1.7,<2"]
  make: ["make >=4.3,<5"]

"""assay: three harnesses as file targets. Settings are in config/config.yaml."""


include: "workflow/rules/common.smk"
include: "workflow/rules/programs.smk"


for _name in ("tpot2", "polyglot", "stress", "report"):
    if os.path.exists(f"{workflow.basedir}/workflow/rules/{_name}.smk"):

        include: f"workflow/rules/{_name}.smk"


rule all:
    default_target: True
    input:
        TARGETS,
    localrule: True

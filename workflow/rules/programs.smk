from assay import programs


rule build_codex:
    """Build a program from its Cargo checkout, or locate it: Codex, the fork, Intendant, lsp-max-cli."""
    input:
        lambda w: RUN.stale(
            programs.record_path(w.name), programs.recipe(w.name, SETTINGS)
        ),
    output:
        program=programs.record_path("{name}"),
    log:
        "results/logs/build_codex/{name}.log",
    wildcard_constraints:
        name="|".join(programs.TARGETS),
    threads: lambda w: 8 if SETTINGS.programs[w.name].source else 1
    resources:
        mem_mb=lambda w: 16000 if SETTINGS.programs[w.name].source else 200,
        runtime=lambda w: 120 if SETTINGS.programs[w.name].source else 5,
    run:
        with RUN.job(log):
            programs.provide(wildcards.name, SETTINGS, output.program, log[0])
            RUN.mark(output.program, programs.recipe(wildcards.name, SETTINGS))

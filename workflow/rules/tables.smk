rule tables:
    """Gather every cell into the run's tables and report."""
    input:
        [jobs.marker(cell.artefact) for cell in jobs.plan.cells],
    output:
        marker=jobs.run_marker,
        summary=jobs.run_folder / "summary.txt",
    log:
        jobs.store.results / "logs" / "tables" / f"{jobs.plan.config.name}.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        write=jobs.tables_command(),
    shell:
        "{params.write} {log:q}"


onerror:
    from analogon.runs import write_partial_run

    write_partial_run(jobs)

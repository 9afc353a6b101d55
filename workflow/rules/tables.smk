rule tables:
    """Gather every cell into the run's tables and report."""
    input:
        targets,
    output:
        marker=jobs.run_marker,
        summary=jobs.run_marker.with_name("summary.txt"),
    log:
        jobs.log("tables", jobs.plan.config.name),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        write=jobs.tables_command(),
    shell:
        "{params.write} {log:q}"


onerror:
    from analogon.cluster.failures import tell_failures
    from analogon.sweep.runs import write_partial_run

    if not interruption.happened:
        tell_failures(jobs, STARTED)
        write_partial_run(jobs.plan)

rule tables:
    """Gather every cell into the run's tables and report."""
    input:
        jobs.targets(),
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
    from analogon.cluster.failures import rescue, tell_failures
    from analogon.sweep.runs import write_partial_run

    if not interruption.happened:
        if site() or workflow.execution_settings.keep_going:
            rescue(jobs)
        tell_failures(jobs, STARTED)
        write_partial_run(jobs.plan)

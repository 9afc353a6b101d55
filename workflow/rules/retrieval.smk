rule rank:
    """Rank and score several cells, and measure PCS. Small encoders are run in the same job."""
    input:
        inputs("rank"),
    output:
        touch(jobs.output("rank")),
    log:
        jobs.log("rank"),
    benchmark:
        jobs.benchmark("rank")
    conda:
        jobs.environment("rank")
    threads: jobs.threads("rank")
    resources:
        **asked("rank"),
    params:
        build=jobs.command("rank"),
    shell:
        "{params.build} {log:q} {resources.gpu}"

from analogon.cli import main

main()

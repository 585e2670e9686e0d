from weaver.cli.main import main

main()

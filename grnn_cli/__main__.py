from grnn_cli.cli.main import main

main()

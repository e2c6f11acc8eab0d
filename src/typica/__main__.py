from typica.cli.main import main

main()

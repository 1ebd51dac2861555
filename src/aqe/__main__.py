from aqe.cli import main

main()

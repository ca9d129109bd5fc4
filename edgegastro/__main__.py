from edgegastro.cli import main

main()

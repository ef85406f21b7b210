from rgfast.cli import main

main()

from retri3d.cli import main

main()

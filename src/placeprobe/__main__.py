from placeprobe.cli import main

main()

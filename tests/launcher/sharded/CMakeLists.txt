kiln_test(crew USES kiln_launcher)

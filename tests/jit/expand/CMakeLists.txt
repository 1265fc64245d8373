kiln_test(narrow USES kiln_launcher)

void accscope_export(accscope_word key, accscope_word address);
int accscope_on_device(void);

package shop;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.IdClass;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.Table;
import java.io.Serializable;
import java.time.LocalDate;
import org.hibernate.annotations.OnDelete;
import org.hibernate.annotations.OnDeleteAction;

@Entity
@Table(name = "stock")
@IdClass(Stock.Key.class)
class Stock {
    record Key(Long product, Long warehouse) implements Serializable {}

    @Id @ManyToOne @OnDelete(action = OnDeleteAction.CASCADE) Product product;
    @Id @ManyToOne Warehouse warehouse;
    int quantity;
    @Column(length = 16) String shelf;
    LocalDate countedOn;
}
